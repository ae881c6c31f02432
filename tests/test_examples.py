"""The files in configs/ that no test can run for real."""

import json
import subprocess
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

from pipeline.config import load_config
from pipeline.environments import conda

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


def kubernetes_objects():
    """KubeRay's schema is in no package, so each group of its cluster is checked as the pod that it makes."""
    for name in ("cluster/kuberay.yaml", "schedule/cronjob.yaml"):
        for written in yaml.safe_load_all((CONFIGS / name).read_text()):
            if written["kind"] != "RayCluster":
                yield written
                continue
            for group in (written["spec"]["headGroupSpec"], *written["spec"]["workerGroupSpecs"]):
                metadata = {"name": group.get("groupName", "head")}
                yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, **group["template"]}


@pytest.mark.parametrize("written", list(kubernetes_objects()), ids=lambda written: written["kind"])
def test_the_kubernetes_files_meet_the_published_schemas(written):
    kubernetes_validate.validate(written, "1.34", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(written | {"metadata": {"nam": ""}}, "1.34", strict=True)


def test_a_pod_with_gpus_has_no_user_namespace_and_a_whole_proc():
    [pod] = [written["spec"] for written in kubernetes_objects() if written["metadata"]["name"] == "gpu"]
    assert "hostUsers" not in pod and "procMount" not in pod["containers"][0]["securityContext"]
    assert [volume["hostPath"]["path"] for volume in pod["volumes"]] == ["/proc"]


def test_the_image_has_what_the_launcher_and_the_driver_need():
    words = (CONFIGS / "cluster/Dockerfile").read_text().split()
    assert {"rsync", "openssh-client", "NVIDIA_DRIVER_CAPABILITIES=compute,utility"} <= set(words)


def pods():
    for written in kubernetes_objects():
        if written["kind"] == "Pod":
            yield written["spec"]
        elif written["kind"] == "CronJob":
            yield written["spec"]["jobTemplate"]["spec"]["template"]["spec"]


@pytest.mark.parametrize("pod", list(pods()), ids=lambda pod: pod["containers"][0]["name"])
def test_every_container_can_open_a_sandbox_and_sees_only_the_gpus_that_it_asks_for(pod):
    for container in pod["containers"]:
        security = container["securityContext"]
        assert security["seccompProfile"] == security["appArmorProfile"] == {"type": "Unconfined"}
        if "nvidia.com/gpu" not in container.get("resources", {}).get("limits", {}):
            assert (pod["hostUsers"], security["procMount"]) == (False, "Unmasked")
            assert {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in container["env"]


def test_the_head_shares_rays_folder_under_the_name_that_kuberay_uses():
    for container in next(pods())["containers"]:
        assert {"name": "ray-logs", "mountPath": "/tmp/ray"} in container["volumeMounts"]


def test_the_launchers_head_can_open_a_sandbox_and_needs_no_ssm():
    launcher = yaml.safe_load((CONFIGS / "cluster/launcher.yaml").read_text())
    assert "--security-opt systempaths=unconfined" in launcher["docker"]["run_options"]
    assert "resolve:ssm" not in json.dumps(launcher)


def test_the_workflow_can_only_read_and_puts_nothing_into_a_shell_line():
    workflow = yaml.safe_load((CONFIGS / "schedule/scrub-issue.yml").read_text())
    assert set(workflow["permissions"].values()) == {"read"}
    assert not any("${{" in step["run"] for step in workflow["jobs"]["scrub"]["steps"])


@pytest.mark.slow
def test_the_workflow_passes_actionlint(tmp_path):
    settings = load_config().environments
    conda.install(["actionlint", "shellcheck"], tmp_path / "tools", settings.channel, settings.folder / "downloads")
    line = ["actionlint", CONFIGS / "schedule/scrub-issue.yml"]
    done = subprocess.run(line, env={"PATH": str(tmp_path / "tools/bin")}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
