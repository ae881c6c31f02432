# For Ray's cluster launcher, on AWS: `ray up configs/cluster/launcher.yaml`. See docs/cluster.md.
# First write a token to ~/.ray/auth_token (`openssl rand -hex 32`), push the image where the nodes can pull it, and
# fill in the GPU nodes' ImageId.
cluster_name: torchscrub
max_workers: 10
idle_timeout_minutes: 15

provider:
  type: aws
  region: us-west-2

auth:
  ssh_user: ubuntu

docker:
  image: torchscrub
  container_name: torchscrub
  head_run_options:
    - --volume torchscrub-store:/store
  # The sandbox makes namespaces and mounts a /proc, which Docker's default profiles and masks forbid.
  # The head needs it too, since the driver bisects below a release itself.
  run_options:
    - --security-opt seccomp=unconfined
    - --security-opt apparmor=unconfined
    - --security-opt systempaths=unconfined
    - --volume /proc:/run/whole-proc  # NVIDIA's runtime covers a part of /proc all the same

file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

available_node_types:
  head:
    resources: {CPU: 0}  # a sweep's runs go to the workers
    node_config:
      InstanceType: m7i.xlarge
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  cpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config: {InstanceType: m7i.4xlarge, BlockDeviceMappings: *disk}
  gpu:
    min_workers: 1  # the first node settles the ladder, and it should be the one with CUDA builds
    max_workers: 2
    resources: {}
    node_config:
      InstanceType: g6.4xlarge
      # The machine needs NVIDIA's driver and container runtime. The role that Ray gives the head may not read SSM,
      # so put in the id that this prints:
      #   aws ssm get-parameter --region us-west-2 --query Parameter.Value --output text --name \
      #     /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      ImageId: ami-FILL-IN
      BlockDeviceMappings: *disk
head_node_type: head

# The image has all that is needed, but for what the head uses to start machines.
setup_commands: []
head_setup_commands:
  - pip install --user boto3
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
