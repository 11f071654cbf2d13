import resource

import pytest

import spec_metrics as sm
from spec_metrics.storage.files_for_people import labelling_path, written

SHEET = b"id,label\r\n" + b"1,\r\n" * 1000


@pytest.mark.parametrize("was_there", [False, True])
def test_only_a_new_sheet_is_taken_back(tmp_path, was_there):
    file = tmp_path / "next.csv"
    if was_there:
        file.write_bytes(SHEET)
    with pytest.raises(KeyboardInterrupt), written(labelling_path(str(file)), SHEET):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [file] * was_there


def test_a_sheet_that_is_cut_short_does_not_block_the_retry(tmp_path):
    file, limits = tmp_path / "next.csv", resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with (
            pytest.raises(sm.OutputError, match="Cannot write `file`"),
            written(labelling_path(str(file)), SHEET),
        ):
            pass
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []
    with written(labelling_path(str(file)), SHEET):
        assert file.read_bytes() == SHEET
