# Written by `make generate` from `asbuilt schema crd`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacks.asbuilt.dev
spec:
  group: asbuilt.dev
  names:
    kind: Stack
    listKind: StackList
    plural: stacks
    singular: stack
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
    - name: Revision
      type: string
      jsonPath: .status.appliedRevision
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Path
      type: string
      jsonPath: .spec.source.path
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: One blueprint from Git, deployed with one set of inputs.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              source:
                properties:
                  url:
                    description: An HTTP(S) or SSH URL.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must look like https://host/path, ssh://user@host/path or user@host:path, with no credential in it
                      rule: self.matches('^(https?://[^-@/ ][^@/ ]*/|ssh://([^-:@/ ][^:@/ ]*@)?[^-@/ ][^@/ ]*/|file:///|/|([a-zA-Z0-9_][^:@/ ]*@)?[a-zA-Z0-9_][^:@/ ]*:/?[^-:/ ])')
                  ref:
                    properties:
                      branch:
                        maxLength: 255
                        pattern: ^[^-~^:?*\[\\\s][^~^:?*\[\\\s]*$
                        type: string
                      tag:
                        maxLength: 255
                        pattern: ^[^-~^:?*\[\\\s][^~^:?*\[\\\s]*$
                        type: string
                      commit:
                        pattern: ^[0-9a-f]{7,64}$
                        type: string
                    type: object
                    description: "What to follow. Default: the remote's HEAD."
                    x-kubernetes-validations:
                    - rule: "[has(self.branch), has(self.tag), has(self.commit)].exists_one(given, given)"
                      message: set exactly one of branch, tag, commit
                  path:
                    default: "."
                    description: A blueprint, chart, kustomization, folder or file in the repository.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must stay inside the repository
                      rule: "!self.matches('(^|/)[.][.](/|$)')"
                  secretRef:
                    properties:
                      name:
                        description: A Secret in the Stack's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                    description: Credentials for Git and the forge.
                  verify:
                    properties:
                      secretRef:
                        properties:
                          name:
                            description: A Secret in the Stack's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                        description: Its values are public SSH or GPG keys.
                    required:
                    - secretRef
                    type: object
                    description: Apply only commits or tags that a listed key has signed.
                required:
                - url
                type: object
              forge:
                properties:
                  github:
                    properties:
                      apiURL:
                        maxLength: 2048
                        pattern: ^https?://[^@/\s]+(/\S*)?$
                        type: string
                        description: "Default: found from the source's URL."
                    type: object
                  gitlab:
                    properties:
                      apiURL:
                        maxLength: 2048
                        pattern: ^https?://[^@/\s]+(/\S*)?$
                        type: string
                        description: "Default: found from the source's URL."
                    type: object
                  gitea:
                    properties:
                      apiURL:
                        maxLength: 2048
                        pattern: ^https?://[^@/\s]+(/\S*)?$
                        type: string
                        description: "Default: found from the source's URL."
                    type: object
                  none:
                    description: "Only Git is used, as with a deploy token: no comments, and every commit counts as a push."
                    properties: {}
                    type: object
                type: object
                description: Where pull requests are. Inferred for the public hosts.
                x-kubernetes-validations:
                - rule: "[has(self.github), has(self.gitlab), has(self.gitea), has(self.none)].exists_one(given, given)"
                  message: set exactly one of github, gitlab, gitea, none
              interval:
                default: 30s
                description: How often to poll the repository.
                maxLength: 20
                pattern: ^(?:([0-9]+(?:\.[0-9]+)?)(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be 100ms or more
                  rule: duration(self) >= duration('100ms')
              inputFiles:
                description: Relative to the blueprint's folder; later ones win.
                items:
                  minLength: 1
                  type: string
                type: array
              inputs:
                description: These win over all others.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              inputsFrom:
                description: These beat files.
                items:
                  properties:
                    secretRef:
                      properties:
                        name:
                          description: A Secret in the Stack's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                      description: Each key is an input, and is sensitive.
                  required:
                  - secretRef
                  type: object
                type: array
              helm:
                properties:
                  valuesFiles:
                    items:
                      minLength: 1
                      type: string
                    type: array
                    description: Relative to the chart's folder; later ones win.
                  values:
                    type: object
                    description: These win over the files.
                    x-kubernetes-preserve-unknown-fields: true
                  releaseName:
                    maxLength: 53
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                    description: "Default: the Stack's name."
                type: object
                description: For a chart that has no blueprint.
              decryption:
                properties:
                  sops:
                    properties:
                      secretRef:
                        properties:
                          name:
                            description: A Secret in the Stack's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                        description: Private keys, named *.agekey or *.asc.
                    required:
                    - secretRef
                    type: object
                required:
                - sops
                type: object
                description: The only keys with which encrypted files are opened.
              serviceAccountName:
                default: asbuilt
                description: Everything is read and changed as this account, which must exist.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              cluster:
                properties:
                  secretRef:
                    properties:
                      name:
                        description: A Secret in the Stack's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                    description: Its key `kubeconfig` names a cluster and a user.
                required:
                - secretRef
                type: object
                description: Another cluster to deploy to. A change of it is held.
              targetNamespace:
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                description: "Where objects without a namespace go. Default: the Stack's own."
              preview:
                properties:
                  pullRequest:
                    minimum: 1
                    type: integer
                required:
                - pullRequest
                type: object
                description: Written by a StackSet. All but Git is then done in targetNamespace, as its account preview-of.<the Stack's namespace>.
              dependsOn:
                description: Stacks that must be ready before a change is applied.
                items:
                  properties:
                    name:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    namespace:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                      description: "Default: this Stack's."
                  required:
                  - name
                  type: object
                type: array
              apply:
                enum:
                - auto
                - manual
                - never
                type: string
                default: auto
                description: manual holds every change; never gives comments and metrics only.
              expand:
                type: boolean
                description: Follow Flux's and Argo CD's objects to what they deploy.
              readOnly:
                type: boolean
                description: "Plan with only the `view` role: no dry runs, and no Secrets."
              destination:
                maxLength: 2048
                type: string
                description: With expand, the Argo CD destination that this cluster is.
              review:
                enum:
                - guard
                - strict
                - none
                type: string
                default: guard
                description: Which steps must have been shown in a comment.
              drift:
                default: heal
                description: What to do about hand edits.
                enum:
                - heal
                - report
                type: string
              timeout:
                default: 10m
                description: How long an apply waits for readiness.
                maxLength: 20
                pattern: ^(?:([0-9]+(?:\.[0-9]+)?)(ms|s|m|h))+$
                type: string
                x-kubernetes-validations:
                - message: must be 100ms or more
                  rule: duration(self) >= duration('100ms')
              onFailure:
                enum:
                - stop
                - rollback
                type: string
                description: "What follows a rollout that fails. Default: stop."
              verifyImages:
                default: false
                description: Ask registries whether new images exist.
                type: boolean
              helmLookup:
                default: false
                description: Let charts read the cluster with `lookup`.
                type: boolean
              windows:
                items:
                  properties:
                    allow:
                      properties:
                        schedule:
                          description: When it starts, in cron; 0 is Sunday.
                          maxLength: 200
                          type: string
                        duration:
                          maxLength: 20
                          pattern: ^(?:([0-9]+(?:\.[0-9]+)?)(ms|s|m|h))+$
                          type: string
                          x-kubernetes-validations:
                          - message: must be 100ms or more
                            rule: duration(self) >= duration('100ms')
                        timeZone:
                          maxLength: 64
                          type: string
                          description: "Default: UTC."
                      required:
                      - schedule
                      - duration
                      type: object
                    deny:
                      properties:
                        schedule:
                          description: When it starts, in cron; 0 is Sunday.
                          maxLength: 200
                          type: string
                        duration:
                          maxLength: 20
                          pattern: ^(?:([0-9]+(?:\.[0-9]+)?)(ms|s|m|h))+$
                          type: string
                          x-kubernetes-validations:
                          - message: must be 100ms or more
                            rule: duration(self) >= duration('100ms')
                        timeZone:
                          maxLength: 64
                          type: string
                          description: "Default: UTC."
                      required:
                      - schedule
                      - duration
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - rule: "[has(self.allow), has(self.deny)].exists_one(given, given)"
                    message: set exactly one of allow, deny
                maxItems: 32
                type: array
                description: "When changes may be applied. Default: always."
              notify:
                items:
                  properties:
                    secretRef:
                      properties:
                        name:
                          description: A Secret in the Stack's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                      description: Its key `url` has Apprise URLs, one a line.
                    events:
                      items:
                        enum:
                        - held
                        - failed
                        - rolled-back
                        - applied
                        - drifted
                        type: string
                      type: array
                      description: "Default: held, failed and rolled-back."
                  required:
                  - secretRef
                  type: object
                maxItems: 10
                type: array
                description: Who gets a message when something happens.
              approvers:
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 100
                type: array
                description: "Forge logins that may comment `asbuilt approve DIGEST`. Default: none."
              deletionPolicy:
                default: orphan
                description: What deleting this Stack does to its objects.
                enum:
                - orphan
                - destroy
                type: string
              suspend:
                default: false
                description: Cancel a running apply, and start no other.
                type: boolean
              pin:
                pattern: ^[0-9a-f]{7,64}$
                type: string
                description: A commit to hold instead of the ref. `rollback` sets it; `resume` clears it.
                nullable: true
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: "expand needs `apply: never`, since Flux or Argo CD does the deploying"
              rule: "!has(self.expand) || !self.expand || self.apply == 'never'"
            - message: "readOnly needs `apply: never`, since such a plan cannot be applied"
              rule: "!has(self.readOnly) || !self.readOnly || self.apply == 'never'"
            - message: a preview needs a targetNamespace
              rule: "!has(self.preview) || has(self.targetNamespace)"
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
                description: The commit that the stack is at.
              verifiedRevision:
                type: string
                description: With source.verify, the last commit whose signature held.
              appliedSettings:
                type: string
                description: Names the versions of the spec and input Secrets that were applied.
              cluster:
                properties:
                  secret:
                    description: The Secret whose kubeconfig led there.
                    type: string
                  server:
                    type: string
                  uid:
                    description: That of kube-system, or empty if the user may not read it.
                    type: string
                required:
                - secret
                - server
                - uid
                type: object
                description: The other cluster in which it was applied, or is observed.
              pending:
                properties:
                  revision:
                    type: string
                  digest:
                    description: What `asbuilt approve --digest` takes.
                    type: string
                  plan:
                    description: As `asbuilt diff` prints it, cut short if it is long.
                    type: string
                required:
                - revision
                - digest
                - plan
                type: object
                description: A plan that has not been applied.
              attempt:
                properties:
                  hooks:
                    description: Those that were started.
                    items:
                      type: string
                    type: array
                  created:
                    description: As group/kind/namespace/name.
                    items:
                      type: string
                    type: array
                type: object
                description: What applies have done since the last one that succeeded.
              rollback:
                properties:
                  failedRevision:
                    description: The commit that is not tried again.
                    type: string
                  revision:
                    description: The last good commit, to which the stack returns.
                    type: string
                  settings:
                    description: Names the parts of the spec with which it failed.
                    type: string
                  problems:
                    description: What went wrong.
                    items:
                      type: string
                    type: array
                  hooks:
                    description: These ran, and are not undone.
                    items:
                      type: string
                    type: array
                  done:
                    default: false
                    description: Whether the stack is back, and was ready there.
                    type: boolean
                required:
                - failedRevision
                - revision
                - settings
                - problems
                type: object
                description: "With `onFailure: rollback`, until the next change is tried."
              notifications:
                properties:
                  change:
                    properties:
                      revision:
                        type: string
                      impact:
                        type: string
                      link:
                        type: string
                    required:
                    - revision
                    - impact
                    - link
                    type: object
                    description: The one that is being applied.
                  noted:
                    description: Events that still last.
                    items:
                      properties:
                        event:
                          enum:
                          - held
                          - failed
                          - rolled-back
                          - applied
                          - drifted
                          type: string
                        revision:
                          type: string
                        generation:
                          type: integer
                        about:
                          description: Tells it from another such event, as a plan's digest does.
                          type: string
                      required:
                      - event
                      - revision
                      - generation
                      - about
                      type: object
                    type: array
                  messages:
                    description: The newest.
                    items:
                      properties:
                        number:
                          type: integer
                        time:
                          description: In seconds since the epoch.
                          type: integer
                        event:
                          enum:
                          - held
                          - failed
                          - rolled-back
                          - applied
                          - drifted
                          type: string
                        title:
                          type: string
                        body:
                          type: string
                        to:
                          description: The Secrets that asked for this event.
                          items:
                            type: string
                          type: array
                      required:
                      - number
                      - time
                      - event
                      - title
                      - body
                      - to
                      type: object
                    type: array
                type: object
                description: The events of `spec.notify`, and their messages.
              notified:
                items:
                  properties:
                    secret:
                      type: string
                    numbers:
                      description: For each of its URLs, the last message sent there.
                      items:
                        type: integer
                      type: array
                  required:
                  - secret
                  - numbers
                  type: object
                type: array
                description: Which of those messages have been sent.
              lastSync:
                type: string
                description: The last `asbuilt sync` that was answered.
              claims:
                items:
                  type: string
                type: array
                description: Objects that it wants and another stack marks, as group/kind/namespace/name.
              observed:
                items:
                  type: string
                type: array
                description: "With `apply: never`, what may own pods: component/group/kind/namespace/name."
              controller:
                type: string
                description: The namespace of the controller that serves it.
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
          message: a Stack's name has at most 63 characters, and no dot
