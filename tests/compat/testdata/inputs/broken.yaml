kind: Pod
metadata: a: b
