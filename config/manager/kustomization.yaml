resources:
- namespace.yaml
- credentials.yaml
- manager.yaml
- identity_secrets.yaml
