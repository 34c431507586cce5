-- What the paths of all of one pod's logs have in common. Any other file is a pod by itself.
CREATE OR REPLACE MACRO _pod(path) AS regexp_replace(
    replace(path, '/failed-pods/', '/'),
    -- must-gather; the kubelet; Zuul and `cluster-info dump`; /var/log/containers and OpenShift.
    '/(?:current|previous)[^/]*$'
    || '|(/kube-apiserver)/[0-9]+\.log[^/]*$'
    || '|(/kube-apiserver-[^/]+)/(?:kube-apiserver|logs)[^/]*$'
    || '|(kube-apiserver-[^/_]+)_[^/]*$',
    '\1\2\3'
)
