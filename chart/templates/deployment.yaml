{{- $mounted := ne .Values.certificates.provider "self" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: harvester-guardrails
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "guardrails.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  revisionHistoryLimit: 3
  selector:
    matchLabels: {{- include "guardrails.selectorLabels" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{- include "guardrails.labels" . | nindent 8 }}
    spec:
      serviceAccountName: harvester-guardrails
      priorityClassName: {{ .Values.priorityClassName | default "harvester-guardrails" | quote }}
      enableServiceLinks: false
      {{- /* The server's shutdown delay and drain timeout, the calls still under way, and some slack. */}}
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        {{- /* OpenShift assigns the user itself and refuses any other. */}}
        {{- if not (or (eq .Values.certificates.provider "openshift") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhook
          image: {{ include "guardrails.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - {{ printf "--namespace=%s" .Release.Namespace | quote }}
            - {{ printf "--kubevirt-namespace=%s" .Values.kubevirtNamespace | quote }}
            - --reservation-ttl={{ int .Values.reservationSeconds }}s
            - --audit-interval={{ int .Values.auditIntervalSeconds }}s
            - {{ printf "--log-level=%s" .Values.logLevel | quote }}
            {{- if $mounted }}
            - --cert-dir=/etc/guardrails/tls
            {{- end }}
          {{- if dig "limits" "memory" "" (.Values.resources | default dict) }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          {{- end }}
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- .Values.resources | default dict | toYaml | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- if $mounted }}
          volumeMounts:
            - {name: tls, mountPath: /etc/guardrails/tls, readOnly: true}
          {{- end }}
      {{- if $mounted }}
      volumes:
        - name: tls
          secret: {secretName: harvester-guardrails-tls}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if not (hasKey (.Values.affinity | default dict) "podAntiAffinity") }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "guardrails.selectorLabels" . | nindent 20 }}
                {{- /* Pods of the version being replaced must not crowd the new ones onto one node. */}}
                matchLabelKeys: [pod-template-hash]
        {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
