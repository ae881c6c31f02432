from pipeline.sandbox.gpus import describe, devices_for


def test_rays_numbers_are_places_among_the_devices_that_a_container_was_given():
    assert (devices_for([1], [2, 5]), devices_for([0, 1], [])) == ([5], [0, 1])


def test_the_model_and_the_driver_are_read_from_the_kernel_modules_files(tmp_path):
    for minor, model in enumerate(["Tesla T4", "NVIDIA H100 80GB HBM3"]):
        (folder := tmp_path / f"gpus/0000:0{minor}:00.0").mkdir(parents=True)
        (folder / "information").write_text(f"Model: \t\t {model}\nIRQ:   \t\t 16\nDevice Minor: \t {minor}\n")
    (tmp_path / "version").write_text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5 2024\n")
    assert describe([1], tmp_path) == "NVIDIA H100 80GB HBM3, driver 550.54.15"
    assert describe([0], tmp_path / "absent") == "an unknown GPU"
