# A head that does no work, and GPU workers that come and go with demand. It needs KubeRay 1.5.1 or later.
# Replace REGISTRY, and make the secret `attrirank-keys` with HF_TOKEN and your store's keys.
# The dashboard listens on the head's loopback alone: reach it with `kubectl port-forward`, and the token.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: attrirank
  namespace: default
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 300
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      dashboard-host: 127.0.0.1
      num-cpus: "0"
    template:
      spec:
        containers:
          - name: head
            image: REGISTRY/attrirank
            envFrom:
              - secretRef:
                  name: attrirank-keys
            resources:
              requests: { cpu: "2", memory: 8Gi }
              limits: { cpu: "2", memory: 8Gi }
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          tolerations:
            - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
          containers:
            - name: worker
              image: REGISTRY/attrirank
              envFrom:
                - secretRef:
                    name: attrirank-keys
              resources:
                requests: { cpu: "8", memory: 64Gi, ephemeral-storage: 150Gi, nvidia.com/gpu: "1" }
                limits: { cpu: "8", memory: 64Gi, nvidia.com/gpu: "1" }
