"""The files in configs/ that no test can run for real."""

import json
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import yaml

from pipeline.config import load_config

CONFIGS = Path(__file__).parents[1] / "configs"


def test_the_launcher_file_meets_rays_schema():
    schema = json.loads((Path(find_spec("ray").origin).parent / "autoscaler/ray-schema.json").read_text())
    launcher = yaml.safe_load((CONFIGS / "cluster/launcher.yaml").read_text())
    assert not list(jsonschema.Draft7Validator(schema).iter_errors(launcher))


def test_the_kubernetes_files_agree_with_each_other_and_with_our_settings(tmp_path):
    claim, settings, cluster = yaml.safe_load_all((CONFIGS / "cluster/kuberay.yaml").read_text())
    (tmp_path / "own.toml").write_text(settings["data"]["torchscrub.toml"])
    [worker] = cluster["spec"]["workerGroupSpecs"][-1]["template"]["spec"]["containers"]
    assert load_config(tmp_path / "own.toml").sweep.gpus == int(worker["resources"]["limits"]["nvidia.com/gpu"])
    job = yaml.safe_load((CONFIGS / "schedule/cronjob.yaml").read_text())["spec"]["jobTemplate"]["spec"]
    assert job["template"]["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
