"""How Enginesmith was installed. This needs no package, so it can say how to mend a broken one."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IS_CHECKOUT = (ROOT / "scripts" / "setup").exists()  # otherwise pip installed it
SETUP_COMMAND = "scripts/setup" if IS_CHECKOUT else "enginesmith-setup"
