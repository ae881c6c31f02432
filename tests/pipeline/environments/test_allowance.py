import pytest

from pipeline.config import load_config
from pipeline.environments.allowance import allow, load_allowance, revoke
from pipeline.environments.packages import paired_series
from pipeline.errors import UserError


def settings(home, **more):
    return load_config(environments={"home": str(home), **more}).environments


def test_nothing_is_allowed_until_the_user_says_so(tmp_path):
    assert load_allowance(settings(tmp_path)).for_modules(["torchvision", "einops"]) == {}


def test_an_import_name_leads_to_the_package_that_provides_it(tmp_path):
    config = settings(tmp_path, allowed=["Typing_Extensions"])
    assert allow(config, ["sklearn<2", "PIL"]) == ["scikit-learn<2", "pillow"]
    assert load_allowance(config).for_modules(["sklearn", "PIL", "typing_extensions", "cv2"]) == {
        "PIL": "pillow",
        "sklearn": "scikit-learn<2",
        "typing_extensions": "typing-extensions",
    }


@pytest.mark.parametrize(
    ("package", "cause"),
    [("Torch==2.6", "no package to add"), ("--pre", "not a package name"), ("a @ file:///a.whl", "names an address")],
)
def test_what_is_no_package_of_an_index_is_refused(tmp_path, package, cause):
    with pytest.raises(UserError, match=cause):
        allow(settings(tmp_path), ["einops", package])
    assert not load_allowance(settings(tmp_path)).requirements
    with pytest.raises(UserError, match=r"environments\.allowed"):
        load_allowance(settings(tmp_path, allowed=[package]))


def test_only_what_was_allowed_by_command_can_be_revoked(tmp_path):
    with pytest.raises(UserError, match="Take it out there"):
        revoke(settings(tmp_path, allowed=["einops"]), ["einops"])
    with pytest.raises(UserError, match="nothing to revoke"):
        revoke(settings(tmp_path), ["einops"])


def test_the_suggestions_are_accepted_in_one_step_and_leave_a_chosen_version(torchscrub, tmp_path):
    home = {"TORCHSCRUB_HOME": str(tmp_path / "home")}
    allow(settings(tmp_path / "home"), ["transformers<5"])
    for line in ("envs allow --suggested", "envs revoke scipy"):
        assert torchscrub(*line.split(), env=home).returncode == 0
    listed = set(torchscrub("envs", "allow", env=home).stdout.split())
    assert listed == {*settings(tmp_path).suggested, "transformers<5"} - {"transformers", "scipy"}


@pytest.mark.parametrize(
    ("release", "torchvision", "torchaudio"),
    [("1.4.0", "0.5", "0.4"), ("1.13.1", "0.14", "0.13"), ("2.6.0", "0.21", "2.6"), ("2.13.0", "0.28", "2.11")],
)
def test_each_release_has_its_series_of_the_paired_packages(release, torchvision, torchaudio):
    assert (paired_series("torchvision", release), paired_series("torchaudio", release)) == (torchvision, torchaudio)
