from pathlib import Path

import pytest

import flyte_nb as fnb
from flyte_nb.storage import settings


def test_the_default_store_appears_on_first_write_and_hides_from_git():
    fnb.to_literal(1)
    assert not Path("flyte_data").exists()
    assert Path(fnb.File.new_remote_file().uri).is_relative_to(Path("flyte_data").absolute())
    assert Path("flyte_data/.gitignore").read_text() == "*\n"


def test_configure_changes_only_what_is_given(tmp_path):
    fnb.configure(raw_data_prefix=Path("raw"), storage_options={"secret": "hunter2"})
    fnb.configure(target="flytekit")
    assert settings.current().raw_data_prefix == str(tmp_path / "raw")
    assert "hunter2" not in repr(settings.current())
    fnb.configure(raw_data_prefix=None)
    assert settings.current() == settings.Settings(None, {"secret": "hunter2"}, "flytekit")


@pytest.mark.parametrize(
    "bad", [{"target": "flyte2"}, {"raw_data_prefix": ""}, {"storage_options": "anon"}]
)
def test_a_bad_setting_changes_nothing(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        fnb.configure(**{"target": "flytekit"} | bad)
    assert settings.current() == settings.Settings()
