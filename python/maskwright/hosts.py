"""What every host adapter is made of, for adding a host of your own.

A `Follower` keeps one sequence's matcher in step with the host's tokens, and a `Masker` masks a batch's
logits. docs/hosts.md has a whole adapter.
"""

from ._hosts.masker import Masker
from ._native import Follower, shared_length

__all__ = ["Follower", "Masker", "shared_length"]
