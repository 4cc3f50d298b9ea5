# Made from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentclasses.creel.dev
spec:
  group: creel.dev
  names:
    kind: AgentClass
    plural: agentclasses
    singular: agentclass
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.version
      name: Version
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Defaults for the agents of this class.
        properties:
          spec:
            description: >-
              Defaults for the agents of this class. Each field means what it means in an
              Agent.
            properties:
              address:
                format: ip
                nullable: true
                type: string
              config:
                description: Merged with the agent's, key by key.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              env:
                description: Merged with the agent's, name by name.
                items:
                  description: An environment variable, with either `value` or `valueFrom`.
                  properties:
                    name:
                      type: string
                    value:
                      nullable: true
                      type: string
                    valueFrom:
                      nullable: true
                      properties:
                        secretKeyRef:
                          description: One key of a Secret.
                          properties:
                            key:
                              type: string
                            name:
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      required:
                      - secretKeyRef
                      type: object
                  required:
                  - name
                  type: object
                nullable: true
                type: array
              files:
                additionalProperties:
                  type: string
                description: Merged with the agent's, path by path.
                nullable: true
                type: object
              resources:
                description: Merged with the agent's, limit by limit.
                nullable: true
                properties:
                  cpus:
                    description: "Absent: no limit."
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    description: "Absent: 2Gi."
                    nullable: true
                    x-kubernetes-int-or-string: true
                  pids:
                    description: "Processes and threads. Absent: 512."
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              state:
                enum:
                - Running
                - Stopped
                - null
                nullable: true
                type: string
              suspend:
                nullable: true
                type: boolean
              template:
                enum:
                - atlas
                - argus
                - prometheus
                - custom
                - null
                nullable: true
                type: string
              version:
                description: A stable OpenClaw release, such as 2026.9.3 or 2026.7.1-2.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: AgentClass
        type: object
    served: true
    storage: true
