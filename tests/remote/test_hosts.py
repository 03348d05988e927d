import pytest

from core.remote.hosts import CONFIG_VARIABLE, known_hosts


@pytest.fixture
def ssh_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv(CONFIG_VARIABLE, raising=False)
    (tmp_path / ".ssh" / "more").mkdir(parents=True)
    return tmp_path / ".ssh"


def test_no_configuration_gives_no_hosts(ssh_folder):
    assert known_hosts() == []


def test_hosts_come_in_order_through_includes_without_patterns(ssh_folder):
    (ssh_folder / "config").write_bytes(
        b'\xef\xbb\xbfHost nano "orin" # desk\r\n  HostName 127.0.0.1\r\n'
        b'include more/*\r\nHOST=* !tx2 lab-?\r\nHost "open'
    )
    (ssh_folder / "more" / "lab").write_text("Include config\n\thost xavier nano\n# Host old\n")
    assert known_hosts() == ["nano", "orin", "xavier"]
