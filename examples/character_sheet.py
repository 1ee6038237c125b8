"""Fills in a character sheet. The program writes the JSON, and the model only what is in the holes.

python examples/character_sheet.py [MODEL or GGUF file]
"""

import sys

import maskwright as mw

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ARMOURS = ["leather", "chainmail", "plate"]
WEAPONS = ["sword", "axe", "mace", "spear", "bow", "crossbow"]

SHEET = """\
The following is a character profile for a role-playing game, in JSON.
{{
    "description": "{description}",
    "name": "{name}",
    "age": {age},
    "armour": "{armour}",
    "weapon": "{weapon}",
    "items": ["{item}", "{item}", "{item}"]
}}"""


def character_sheet(model: mw.Model, description: str) -> mw.State:
    return model + mw.template(
        SHEET,
        description=description,
        name=mw.gen("name", stop='"', max_tokens=6),
        age=mw.gen("age", regex="[0-9]+", stop=",", max_tokens=3),
        armour=mw.select(ARMOURS, name="armour"),
        weapon=mw.select(WEAPONS, name="weapon"),
        item=mw.gen("item", stop='"', max_tokens=4, list_append=True),
    )


if __name__ == "__main__":
    state = character_sheet(mw.load(sys.argv[1] if sys.argv[1:] else MODEL), "A quick and nimble fighter 🏹")
    print(state)
    print(f"\n{state['name']} carries: {', '.join(state['item'])}")
