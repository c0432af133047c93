# First: kubectl create secret generic space --from-literal=secret="$(head -c 32 /dev/urandom | base64)"
apiVersion: v1
kind: Service
metadata:
  name: space
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the nodes must find each other to become ready
  selector: {app: space}
  ports:
    - {name: tcp, port: 7400, protocol: TCP}
    - {name: gossip, port: 7400, protocol: UDP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: space
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: space}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: space
spec:
  serviceName: space
  replicas: 3
  podManagementPolicy: Parallel # a new cluster forms only when all its peers are up
  selector:
    matchLabels: {app: space}
  template:
    metadata:
      labels: {app: space}
    spec:
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false # they would set SPACE_… variables
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 7400, fsGroup: 7400, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: space}
      containers:
        - name: space
          image: tuplegrid # built from the Dockerfile beside this file
          args:
            - serve
            - --name=$(POD)
            - --advertise=$(POD).space:7400
            - --peers=space-0.space:7400,space-1.space:7400,space-2.space:7400
            - --secret-file=/etc/space/secret
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: tcp, containerPort: 7400, protocol: TCP}
            - {name: gossip, containerPort: 7400, protocol: UDP}
          startupProbe: # the data is verified before the port answers
            httpGet: {path: /healthz, port: tcp, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: tcp, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: tcp, scheme: HTTPS}
            periodSeconds: 2
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi} # a new cluster's quota is a quarter of this
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /etc/space, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: space}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
