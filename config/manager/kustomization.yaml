resources:
- namespace.yaml
- credentials.yaml
- manager.yaml
