"""vLLM's two routes: the plugin that serves ordinary requests, and what the logits processor needs."""
