# Needs two secrets: tensormill-tls, from certificates.sh, and tensormill-s3, with the AWS_ variables.
apiVersion: v1
kind: Service
metadata:
  name: tensormill-scheduler
spec:
  selector: {app: tensormill, role: scheduler}
  ports:
    - {name: tls, port: 8786}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensormill-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate} # Two schedulers behind one name would split the workers.
  selector:
    matchLabels: {app: tensormill, role: scheduler}
  template:
    metadata:
      labels: {app: tensormill, role: scheduler}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: scheduler
          image: tensormill
          command: [cluster/scheduler.sh, /tls, 0.0.0.0]
          ports:
            - containerPort: 8786
          resources:
            requests: {cpu: 1, memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: tensormill-tls, defaultMode: 0440}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensormill-worker
spec:
  replicas: 4
  selector:
    matchLabels: {app: tensormill, role: worker}
  template:
    metadata:
      labels: {app: tensormill, role: worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: worker
          image: tensormill
          command: [cluster/worker.sh, /tls, "tls://tensormill-scheduler:8786"]
          args: [--nthreads, "4", --memory-limit, 16GiB] # Keep these equal to the resources below.
          envFrom:
            - secretRef: {name: tensormill-s3}
          resources:
            requests: {cpu: 4, memory: 16Gi}
            limits: {memory: 16Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: tensormill-tls, defaultMode: 0440}
