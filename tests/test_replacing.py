import os
import stat

import pytest

from svmqp.support.files import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("kept", [0o600, 0o640, 0o666, 0o400], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(tmp_path, kept):
    path, link = tmp_path / "m", tmp_path / "link"
    path.write_text("old"), path.chmod(kept), link.symlink_to(path)
    with replacing(link) as file:
        assert [mode(part) & ~kept for part in tmp_path.glob(".*")] == [0]
        file.write(b"new")
    assert (path.read_text(), mode(path), link.is_symlink()) == ("new", kept, True)


def test_a_first_file_follows_the_umask(tmp_path):
    (tmp_path / "plain").touch()
    with replacing(tmp_path / "m"):
        pass
    assert mode(tmp_path / "m") == mode(tmp_path / "plain")


def test_rights_do_not_pass_to_another_group(tmp_path):
    path, groups = tmp_path / "m", [12345] if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("this user has one group")
    path.touch(), os.chown(path, -1, group := min(groups)), path.chmod(0o640)
    with replacing(path):
        pass
    assert (path.stat().st_gid, mode(path)) == (group, 0o640)
