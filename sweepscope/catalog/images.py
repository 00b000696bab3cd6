"""Container image names."""

import re


def is_reference(name: str) -> bool:
    """A registry reference with a tag or digest, as opposed to an alias or the path of a squash file."""
    return ":" in name and "$" not in name and not name.startswith(("/", ".", "~")) and not name.endswith(".sqsh")


def same_image(first: str, second: str) -> bool:
    """A digest pins a tag more closely, so a name with both is the same image as one with either."""
    (name, tag, digest), (other_name, other_tag, other_digest) = _parts(first), _parts(second)
    if digest and other_digest:
        return digest == other_digest
    return name == other_name and (tag == other_tag or not (tag and other_tag))


def _parts(reference: str) -> tuple[str, str, str]:
    # Enroot writes `registry#path` for `registry/path`.
    bare = re.sub(r"^(docker://)?(docker\.io/)?(library/)?", "", reference.strip().replace("#", "/"))
    tagged, _, digest = bare.partition("@")
    name, has_tag, tag = tagged.rpartition(":")
    return (name, tag, digest) if has_tag and "/" not in tag else (tagged, "" if digest else "latest", digest)
