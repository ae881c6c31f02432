# A Ray cluster for sweeps. docs/cluster.md says how to use it, and what has been checked. First:
#   kubectl create secret generic torchscrub --from-literal=ray-token="$(openssl rand -hex 32)" \
#       --from-literal=github-token="$(gh auth token)"
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: torchscrub-store
spec:
  # One machine at a time: the store relies on flock, which network file systems do not all honour.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: torchscrub
data:
  torchscrub.toml: |
    store.path = "/store"
    environments.releases = ["2.4", "2.6", "2.8", "2.10"]
    environments.follow_releases = true
    sweep.address = "auto"  # from a pod that has a Ray node of the cluster, as the head's has
    sweep.gpus = 2  # what the autoscaler can get on one node
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: torchscrub
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 900  # a new node builds its environments, so it is worth keeping for a while
    env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}  # it has the head's image
      - &ray-token
        name: RAY_AUTH_TOKEN
        valueFrom:
          secretKeyRef: {name: torchscrub, key: ray-token}
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # a sweep's runs go to the workers
    template:
      spec:
        # The driver bisects below a release itself, and the dashboard compares builds, so both need a sandbox.
        hostUsers: false  # Kubernetes allows an unmasked /proc only in a user namespace
        securityContext: {fsGroup: 1000}
        containers:
          - name: head
            image: torchscrub
            # The sandbox makes namespaces and mounts a /proc, which the default profiles and masks forbid.
            securityContext: &for-the-sandbox
              seccompProfile: {type: Unconfined}
              appArmorProfile: {type: Unconfined}
              procMount: Unmasked
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            env: &without-gpus
              - {name: NVIDIA_VISIBLE_DEVICES, value: void}  # or on a machine with GPUs it would get them all
              - name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: {name: torchscrub, key: ray-token}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {memory: 8Gi}
            volumeMounts: &shared
              - {name: store, mountPath: /store}
              - {name: settings, mountPath: /etc/torchscrub}
              # A sweep that the dashboard starts needs the head's sockets. KubeRay's autoscaler looks for this name.
              - {name: ray-logs, mountPath: /tmp/ray}
          # On loopback: reach it with kubectl port-forward. Only this container can post.
          - name: dashboard
            image: torchscrub
            command: [torchscrub, dashboard, --config, /etc/torchscrub/torchscrub.toml]
            securityContext: *for-the-sandbox
            env:
              - {name: NVIDIA_VISIBLE_DEVICES, value: void}
              - {name: RAY_ADDRESS, value: "127.0.0.1:6379"}
              - name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: {name: torchscrub, key: ray-token}
              - name: GITHUB_TOKEN
                valueFrom:
                  secretKeyRef: {name: torchscrub, key: github-token}
            volumeMounts: *shared
        volumes:
          - name: store
            persistentVolumeClaim: {claimName: torchscrub-store}
          - name: settings
            configMap: {name: torchscrub}
          - name: ray-logs
            emptyDir: {}
  workerGroupSpecs:
    - groupName: cpu
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          hostUsers: false
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: torchscrub
              env: *without-gpus
              securityContext: *for-the-sandbox
              resources:
                requests: {cpu: "16", memory: 64Gi, ephemeral-storage: 40Gi}
                limits: {cpu: "16", memory: 64Gi}
    - groupName: gpu
      minReplicas: 1  # the first node settles the ladder, and it should be the one with CUDA builds
      maxReplicas: 2
      rayStartParams: {}
      template:
        spec:
          # A pod with GPUs cannot have a user namespace, and so has a masked /proc. The kernel gives the sandbox its own
          # only beside one that is whole and writable. No script sees it, but the worker can list the machine's processes.
          volumes:
            - name: whole-proc
              hostPath: {path: /proc, type: Directory}
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: torchscrub
              env: [*ray-token]
              securityContext:
                seccompProfile: {type: Unconfined}
                appArmorProfile: {type: Unconfined}
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: whole-proc, mountPath: /run/whole-proc}
              resources:
                requests: {cpu: "16", memory: 64Gi, ephemeral-storage: 80Gi}
                limits: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "2"}
