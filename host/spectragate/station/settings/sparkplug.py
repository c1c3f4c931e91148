"""The `[sparkplug]` table of station.toml."""

import re

from spectragate.errors import InputError
from spectragate.station.settings.broker import MqttSettings

_ID = r"(?! )[^/+#]{1,64}(?<! )"


class SparkplugSettings(MqttSettings, frozen=True):
    """A broker and login of its own, given as in `[mqtt]`. The station's name is the node's id."""

    prefix: str = "spBv1"  # unused: Sparkplug fixes its topics
    group: str = "Spectragate"
    primary_host: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prefix != "spBv1":
            raise InputError("Sparkplug's topics take no `prefix`; set `group`")
        for key, name in {"group": self.group, "primary_host": self.primary_host}.items():
            if name is not None and not (re.fullmatch(_ID, name) and name.isprintable()):
                raise InputError(
                    f"`{key}` must be 1 to 64 characters, with no '/', '+' or '#' and no space "
                    f"at either end, not {name!r}"
                )

    def topic(self, station: str, leaf: str) -> str:
        """Here `leaf` is a type of message, such as NDATA."""
        return f"spBv1.0/{self.group}/{leaf}/{station}"
