"""The files and tools by which a Jetson Nano on JetPack 4 is known, in a folder."""

from core.runner.board import ROOT_VARIABLE

NANO_LINE = (
    "RAM 330/3964MB (lfb 758x4MB) SWAP 0/1982MB (cached 0MB) CPU [0%@102,off] EMC_FREQ 0% GR3D_FREQ 37% PLL@20.5C "
    "CPU@23C PMIC@100C GPU@22.5C AO@27C POM_5V_IN 4200/933 POM_5V_GPU 0/0 POM_5V_CPU 84/84"
)
_FILES = {
    "etc/nv_tegra_release": "# R32 (release), REVISION: 7.1, GCID: 29818004, BOARD: t210ref, EABI: aarch64\n",
    "etc/nvpmodel.conf": "# Modes\n< POWER_MODEL ID=0 NAME=MAXN >\n< POWER_MODEL ID=1 NAME=5W >",
    "proc/device-tree/model": "NVIDIA Jetson Nano Developer Kit\0",
    "proc/device-tree/compatible": "nvidia,jetson-nano\0nvidia,tegra210\0",
    "proc/meminfo": "MemTotal: 4059000 kB\nMemAvailable: 700000 kB\nSwapFree: 0 kB\n",
    "sys/devices/system/cpu/cpu1/online": "1\n",
    "sys/devices/system/cpu/cpu2/online": "0\n",
    "sys/class/devfreq/57000000.gpu/min_freq": "76800000\n",
    "sys/class/devfreq/57000000.gpu/max_freq": "614400000\n",
    "usr/sbin/nvpmodel": "#!/bin/sh\necho 'NVPM WARN: fan mode is not set!'; echo 'NV Power Mode: 5W'; echo 1\n",
    "usr/bin/tegrastats": f"#!/bin/sh\nwhile :; do echo '{NANO_LINE}'; sleep 0.02; done\n",
}


def make_jetson(root):
    """Returns the environment that points the runner at it."""
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    return {ROOT_VARIABLE: str(root)}
