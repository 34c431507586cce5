# Add this to the ClusterConfiguration, and put audit-policy.yaml in /etc/kubernetes/audit/.
apiServer:
  extraArgs:  # in kubeadm.k8s.io/v1beta3 this is a map, as in audit-kind.yaml
    - {name: audit-policy-file, value: /etc/kubernetes/audit/audit-policy.yaml}
    - {name: audit-log-path, value: /var/log/kubernetes/audit.log}
  extraVolumes:
    - {name: policy, hostPath: /etc/kubernetes/audit, mountPath: /etc/kubernetes/audit, readOnly: true}
    - {name: audit, hostPath: /var/log/kubernetes, mountPath: /var/log/kubernetes, pathType: DirectoryOrCreate}
