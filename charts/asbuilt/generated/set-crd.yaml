# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacksets.asbuilt.dev
spec:
  group: asbuilt.dev
  names:
    kind: StackSet
    listKind: StackSetList
    plural: stacksets
    singular: stackset
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Stacks
      type: integer
      jsonPath: .status.stacks
      priority: 0
    - name: Stacks ready
      type: integer
      jsonPath: .status.readyStacks
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Revision
      type: string
      jsonPath: .status.appliedRevision
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A Stack for each folder, list entry or pull request, from one template.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              generate:
                properties:
                  folders:
                    properties:
                      pattern:
                        description: Such as apps/{app}/{env}. Each {name} is a variable, and so is `path`.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      exclude:
                        description: Globs, as in .gitignore.
                        items:
                          maxLength: 1024
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                    required:
                    - pattern
                    type: object
                  list:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 1000
                    type: array
                    description: Each entry holds the variables of one Stack.
                  pullRequests:
                    description: A preview for each open pull request. The variables are number, branch and head.
                    properties:
                      label:
                        description: Only those with this label.
                        maxLength: 255
                        minLength: 1
                        type: string
                      max:
                        default: 10
                        description: The most previews at a time.
                        maximum: 100
                        minimum: 0
                        type: integer
                    required:
                    - label
                    type: object
                type: object
                x-kubernetes-validations:
                - rule: "[has(self.folders), has(self.list), has(self.pullRequests)].exists_one(given, given)"
                  message: set exactly one of folders, list, pullRequests
              template:
                description: A Stack. `${{ name }}` in a value stands for a variable.
                properties:
                  metadata:
                    properties:
                      name:
                        maxLength: 1024
                        minLength: 1
                        type: string
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                    required:
                    - name
                    type: object
                  spec:
                    description: A Stack's spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - metadata
                - spec
                type: object
              overrides:
                description: Later ones win.
                items:
                  properties:
                    when:
                      description: The values that these variables must all have.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    spec:
                      description: "Laid over the template's: maps merge, null removes, and the rest replaces."
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - when
                  - spec
                  type: object
                maxItems: 100
                type: array
            required:
            - generate
            - template
            type: object
            x-kubernetes-validations:
            - message: a set cannot start or stop listing pullRequests; make another set
              rule: has(self.generate.pullRequests) == has(oldSelf.generate.pullRequests)
          status:
            properties:
              observedGeneration:
                default: -1
                type: integer
              conditions:
                items:
                  properties:
                    type:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    reason:
                      type: string
                    message:
                      default: ""
                      type: string
                    observedGeneration:
                      default: 0
                      type: integer
                    lastTransitionTime:
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              appliedRevision:
                type: string
                description: The last commit whose Stacks were all made and removed.
              stacks:
                type: integer
                description: How many Stacks it has.
              readyStacks:
                type: integer
                description: How many of them are ready.
              problems:
                items:
                  type: string
                type: array
                description: What keeps a Stack from being made, changed or removed.
              pending:
                properties:
                  revision:
                    type: string
                  digest:
                    description: What `asbuilt approve --set NAME --digest` takes.
                    type: string
                  stacks:
                    description: The Stacks that would be removed.
                    items:
                      type: string
                    type: array
                required:
                - revision
                - digest
                - stacks
                type: object
                description: Removals that need an approval.
              kept:
                items:
                  type: string
                type: array
                description: Stacks that go once they are neither suspended nor pinned.
              previews:
                items:
                  properties:
                    pullRequest:
                      type: integer
                    namespace:
                      type: string
                      description: Absent while it has no preview.
                    revision:
                      type: string
                      description: The commit that is ready there.
                    urls:
                      items:
                        type: string
                      type: array
                      description: Of its Ingresses and HTTPRoutes.
                    problem:
                      type: string
                  required:
                  - pullRequest
                  type: object
                type: array
                description: One for each labelled pull request.
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
          message: a StackSet's name has at most 63 characters, and no dot
