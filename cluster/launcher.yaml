# Machines on AWS, for Ray's launcher: ray up cluster/launcher.yaml
# The machine that you run that on needs boto3: pip install ".[aws]"
# Replace REGISTRY, AMI (one with Docker and NVIDIA's driver) and PROFILE: an instance profile that may use your
# bucket and, for the head, start and end instances and pass its role to them.
# The dashboard listens on the head's loopback alone: reach it with `ray dashboard cluster/launcher.yaml`, and the token.
cluster_name: attrirank
max_workers: 16
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
docker:
  image: REGISTRY/attrirank
  container_name: attrirank
  run_options:
    # Ray adds only --runtime=nvidia, which gives a container the GPUs that this names.
    - --env=NVIDIA_VISIBLE_DEVICES=all
    - --env=RAY_AUTH_TOKEN_PATH=/home/ray/secrets/ray_token
    - --env=HF_TOKEN_PATH=/home/ray/secrets/hf_token

# Tokens travel as files, so that they are in no command line.
file_mounts:
  /home/ray/secrets: ~/.attrirank-secrets
cluster_synced_files: []

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 }
    node_config:
      InstanceType: m7i.xlarge
      ImageId: AMI
      BlockDeviceMappings:
        - { DeviceName: /dev/sda1, Ebs: { VolumeSize: 150 } }
      IamInstanceProfile: { Name: PROFILE }
  gpu:
    min_workers: 0
    max_workers: 16
    resources: {}
    node_config:
      InstanceType: g6e.2xlarge
      ImageId: AMI
      BlockDeviceMappings:
        - { DeviceName: /dev/sda1, Ebs: { VolumeSize: 300 } }
      IamInstanceProfile: { Name: PROFILE }

# The image has everything. To change a running cluster, use `ray up --no-restart`.
setup_commands: []
head_setup_commands: []
head_start_ray_commands:
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray start --address=$RAY_HEAD_IP:6379
