# A sweep every night on the cluster of ../cluster/kuberay.yaml.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: torchscrub
spec:
  schedule: "17 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2  # a second try goes on where the first stopped
      template:
        spec:
          restartPolicy: Never
          hostUsers: false  # Kubernetes allows an unmasked /proc only in a user namespace
          securityContext: {fsGroup: 1000}
          affinity:
            podAffinity:  # on the head's machine, which has the store's volume
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {ray.io/cluster: torchscrub, ray.io/node-type: head}
          containers:
            - name: sweep
              image: torchscrub
              securityContext:  # for the sandbox, in which the driver bisects below a release
                seccompProfile: {type: Unconfined}
                appArmorProfile: {type: Unconfined}
                procMount: Unmasked
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              # A driver needs a Ray node beside it. This one takes no work, and starts without GitHub's token.
              command: [sh, -c]
              args:
                - >-
                  env -u GITHUB_TOKEN ray start --address torchscrub-head-svc:6379 --num-cpus 0 &&
                  exec torchscrub sweep --repo pytorch/pytorch --address auto --budget 6h
                  --config /etc/torchscrub/torchscrub.toml
              env:
                - {name: NVIDIA_VISIBLE_DEVICES, value: void}
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: torchscrub, key: ray-token}
                - name: GITHUB_TOKEN
                  valueFrom:
                    secretKeyRef: {name: torchscrub, key: github-token}
              resources:
                requests: {cpu: "1", memory: 4Gi}
              volumeMounts:
                - {name: store, mountPath: /store}
                - {name: settings, mountPath: /etc/torchscrub}
          volumes:
            - name: store
              persistentVolumeClaim: {claimName: torchscrub-store}
            - name: settings
              configMap: {name: torchscrub}
