"""What a device is called. The empty window needs this, so it imports nothing."""


def device_name(host: str | None) -> str:
    return host or "This machine"
