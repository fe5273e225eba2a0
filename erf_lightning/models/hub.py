"""Files from the Hugging Face hub. Once they are cached, the network is not touched."""

from pathlib import Path

from ..errors import ErfError


def hub_file(repository: str, *names: str) -> Path:
    """The first of `names` that the repository has. The default is its weights."""
    if not (path := optional_hub_file(repository, *(names := names or ("model.safetensors",)))):
        raise ErfError(f"{repository} on huggingface.co has no {names[0]}. Choose another model.")
    return path


def optional_hub_file(repository: str, *names: str) -> Path | None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        cached = {name: try_to_load_from_cache(repository, name) for name in names}
        if paths := [path for path in cached.values() if isinstance(path, str)]:
            return Path(paths[0])
        for name in (name for name in names if cached[name] is None):  # the others are known to be absent
            try:
                return Path(hf_hub_download(repository, name))
            except RemoteEntryNotFoundError:
                continue
    except Exception as error:
        raise ErfError(
            f"{repository} could not be fetched from huggingface.co ({type(error).__name__}). Check its name. Run "
            "once with a connection, or copy ~/.cache/huggingface from a machine that has one."
        ) from error
    return None
