# Flatcar Container Linux, as image-builder makes it. Ignition has no Jinja, and needs none:
# Vesper writes /etc/hostname, and kubeadm names the Node after the host.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions: {order: fifo}
resources: [../cluster-template]
patches:
  - target: {kind: KubeadmControlPlane}
    patch: |
      - {op: add, path: /spec/kubeadmConfigSpec/format, value: ignition}
      - {op: replace, path: /spec/kubeadmConfigSpec/users/0/name, value: core}
      - {op: remove, path: /spec/kubeadmConfigSpec/initConfiguration/nodeRegistration/name}
      - {op: remove, path: /spec/kubeadmConfigSpec/joinConfiguration/nodeRegistration/name}
      # The two commands that set the host name.
      - {op: remove, path: /spec/kubeadmConfigSpec/preKubeadmCommands/1}
      - {op: remove, path: /spec/kubeadmConfigSpec/preKubeadmCommands/0}
      # The bootstrap provider's unit waits for neither containerd nor an address.
      # /usr is read-only, so kubeadm is in /opt/bin, which systemd's PATH lacks.
      - op: add
        path: /spec/kubeadmConfigSpec/files/-
        value:
          path: /etc/systemd/system/kubeadm.service.d/10-flatcar.conf
          owner: root:root
          permissions: "0644"
          content: |
            [Unit]
            Wants=containerd.service network-online.target
            After=containerd.service network-online.target
            [Service]
            Environment=PATH=/opt/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
  - target: {kind: KubeadmConfigTemplate}
    patch: |
      - {op: add, path: /spec/template/spec/format, value: ignition}
      - {op: replace, path: /spec/template/spec/users/0/name, value: core}
      - {op: remove, path: /spec/template/spec/joinConfiguration/nodeRegistration/name}
      - {op: remove, path: /spec/template/spec/preKubeadmCommands}
      - {op: add, path: /spec/template/spec/files, value: [{}]}
# Workers get the same drop-in.
replacements:
  - source:
      kind: KubeadmControlPlane
      fieldPath: spec.kubeadmConfigSpec.files.[path=/etc/systemd/system/kubeadm.service.d/10-flatcar.conf]
    targets:
      - select: {kind: KubeadmConfigTemplate}
        fieldPaths: [spec.template.spec.files.0]
