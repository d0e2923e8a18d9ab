"""Adding an id to the policy file, with its comments and layout kept."""

import io

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq


def with_id_added(text: str, place: tuple[str, ...], added: int) -> str:
    """Add an id to the list at `place`, such as ("roles", "admin"), making what is missing."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    section = document = yaml.load(text)
    for wanted in place:
        key = next((key for key in section if str(key).lower() == wanted), wanted)
        if wanted != place[-1]:
            section[key] = section.get(key) or {}
            section = section[key]
    # A new list, since the old one may be an alias that another role shares.
    old = section.get(key)
    if isinstance(old, list) and added in old:
        return text
    if isinstance(old, CommentedSeq) and old and not old.anchor.value:
        old.append(added)
    else:
        ids = CommentedSeq([*(old if isinstance(old, list) else filter(None, [old])), added])
        ids.fa.set_flow_style()
        section[key] = ids
    output = io.StringIO()
    yaml.dump(document, output)
    return output.getvalue()
