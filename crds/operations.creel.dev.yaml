# Made from the Rust types by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operations.creel.dev
spec:
  group: creel.dev
  names:
    kind: Operation
    plural: operations
    singular: operation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.agent
      name: Agent
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One run on one agent.
        properties:
          spec:
            description: >-
              One run on one agent. The spec cannot change, and the status is the journal
              that a restarted controller resumes.
            properties:
              agent:
                description: The name of the Agent.
                type: string
              type:
                description: "`restart` restarts the agent. `edit` applies its spec, even one that was refused before."
                enum:
                - restart
                - edit
                type: string
            required:
            - agent
            - type
            type: object
          status:
            nullable: true
            properties:
              changes:
                description: The fields of the spec that an edit changes.
                items:
                  type: string
                type: array
              finishedAt:
                nullable: true
                type: string
              number:
                description: >-
                  Counts the agent's operations from 1. Absent on one that never claimed the
                  agent.
                format: uint64
                minimum: 0.0
                nullable: true
                type: integer
              phase:
                default: Pending
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                type: string
              problem:
                description: Why it failed, or is being undone.
                nullable: true
                properties:
                  message:
                    type: string
                  reason:
                    description: >-
                      Why an agent or an operation is as it is. The same word is in the status, the
                      CLI and the metrics.
                    enum:
                    - Ready
                    - Settled
                    - Stopped
                    - Suspended
                    - Creating
                    - FetchingImage
                    - Starting
                    - Stopping
                    - Editing
                    - Restarting
                    - Deleting
                    - LeftFolder
                    - EnoughDisk
                    - LowDisk
                    - EngineUnreachable
                    - EngineRefused
                    - ClassMissing
                    - SecretMissing
                    - ImageUnavailable
                    - PortsInUse
                    - NameTaken
                    - VersionChange
                    - ConfigRejected
                    - VolumeMissing
                    - VolumeAmbiguous
                    - VolumeUnusable
                    - OutOfMemory
                    - Crashed
                    - GatewaySilent
                    - GatewayUnreadable
                    - ProtocolMismatch
                    - WrongToken
                    - MissingScope
                    - Busy
                    - NotRunning
                    - AgentMissing
                    type: string
                required:
                - message
                - reason
                type: object
              stage:
                enum:
                - Checking
                - Draining
                - Stopping
                - Configuring
                - Starting
                - Undoing
                - null
                nullable: true
                type: string
              stageStartedAt:
                nullable: true
                type: string
              startedAt:
                nullable: true
                type: string
              target:
                description: The revision that an edit leads to.
                nullable: true
                properties:
                  config:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  displayName:
                    type: string
                  files:
                    additionalProperties:
                      type: string
                    type: object
                  workload:
                    description: The part of a revision that only a new container can change.
                    properties:
                      address:
                        format: ip
                        type: string
                      cpus:
                        x-kubernetes-preserve-unknown-fields: true
                      env:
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
                        type: array
                      imageId:
                        type: string
                      memory:
                        x-kubernetes-int-or-string: true
                      pids:
                        format: uint32
                        minimum: 0.0
                        type: integer
                      ports:
                        x-kubernetes-int-or-string: true
                      secretsDigest:
                        description: >-
                          A keyed hash of the secret values in `env`. It changes when they do, and
                          reveals nothing of them.
                        nullable: true
                        type: string
                      version:
                        description: A stable OpenClaw release, such as 2026.9.3 or 2026.7.1-2.
                        type: string
                      volume:
                        type: string
                    required:
                    - address
                    - imageId
                    - memory
                    - pids
                    - ports
                    - version
                    - volume
                    type: object
                required:
                - displayName
                - workload
                type: object
            type: object
        required:
        - spec
        title: Operation
        type: object
    served: true
    storage: true
    subresources:
      status: {}
