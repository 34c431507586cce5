# This logs no bodies, and takes about 1 kB for each request. Do not leave the leases out: their
# steady renewals show that the server was running.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, verbs: [watch]}
  - {level: None, nonResourceURLs: ["*"]}
  - {level: Metadata}
