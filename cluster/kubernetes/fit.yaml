# One fit on the cluster of cluster.yaml. A retry goes on from the last checkpoint.
apiVersion: batch/v1
kind: Job
metadata:
  name: tensormill-fit
spec:
  backoffLimit: 5
  podFailurePolicy:
    rules:
      - action: FailJob # Bad input stays bad.
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: client
          image: tensormill
          command: [bash, -c, 'source cluster/tls.sh /tls && exec tensormill "$@"', tensormill]
          args:
            - fit
            - cp
            - s3://bucket/mail.zarr
            - --rank=16
            - --output=s3://bucket/model.zarr
            - --scheduler=tls://tensormill-scheduler:8786
            - --json
          envFrom:
            - secretRef: {name: tensormill-s3}
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: tensormill-tls, defaultMode: 0440}
