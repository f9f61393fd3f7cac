resources:
- service.yaml
- certificate.yaml
- validation.yaml
- defaulting.yaml
