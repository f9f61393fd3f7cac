# The series below 2.0 are CAPV's. clusterctl needs them to upgrade an installation of CAPV to Vesper.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
- {major: 2, minor: 0, contract: v1beta2}
- {major: 1, minor: 17, contract: v1beta2}
- {major: 1, minor: 16, contract: v1beta2}
- {major: 1, minor: 15, contract: v1beta1}
- {major: 1, minor: 14, contract: v1beta1}
- {major: 1, minor: 13, contract: v1beta1}
