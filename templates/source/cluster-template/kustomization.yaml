# The default flavour: DHCP, cloud-init and kube-vip.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions: {order: fifo}
resources: [../base]
components: [../components/kube-vip, ../components/fixed-virtual-ip]
