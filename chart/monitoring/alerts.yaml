groups:
  - name: harvester-guardrails
    rules:
      - alert: GuardrailsNoReadyReplica
        expr: absent(guardrails_ready == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No guardrail replica is ready.
          description: New and larger VMs are refused, or go unchecked if the failure policy is Ignore.
          runbook: docs/runbook.md#guardrailsnoreadyreplica
      - alert: GuardrailsReplicaNotReady
        expr: guardrails_ready == 0 and on () guardrails_ready == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A guardrail replica is not ready.
          description: It may have lost the API server. Another replica is serving.
          runbook: docs/runbook.md#guardrailsreplicanotready
      - alert: GuardrailsEnforcementOff
        expr: max(guardrails_webhooks_registered) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The guardrails are switched off.
          description: The webhook configuration is gone, so every write is admitted unchecked, although the replicas are ready.
          runbook: docs/runbook.md#guardrailsenforcementoff
      - alert: GuardrailsUnreachable
        expr: |-
          sum(
            rate(apiserver_admission_webhook_rejection_count{name=~".+[.]guardrails[.]harvesterhci[.]io", error_type="calling_webhook_error"}[5m])
            or rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]guardrails[.]harvesterhci[.]io"}[5m])
          ) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: API servers fail to call the guardrails.
          description: Calls have been failing for ten minutes. Check the network and the certificate.
          runbook: docs/runbook.md#guardrailsunreachable
      - alert: GuardrailsErrors
        expr: sum(rate(guardrails_requests_total{outcome="error"}[5m])) / sum(rate(guardrails_requests_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The guardrails cannot reach a verdict.
          description: "{{ $value | humanizePercentage }} of requests are told to try again because of an error."
          runbook: docs/runbook.md#guardrailserrors
      - alert: GuardrailsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(guardrails_request_duration_seconds_bucket[5m]))) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The guardrails answer slowly.
          description: The 99th percentile is {{ $value | humanizeDuration }}, above 200 ms.
          runbook: docs/runbook.md#guardrailsslow
      - alert: GuardrailsDenialSurge
        # Over 20 in ten minutes, and over five times the rate of the hour that ended 30 minutes ago.
        expr: |-
          sum(increase(guardrails_requests_total{outcome="denied", dry_run="false"}[10m])) > 20
          unless
          sum(increase(guardrails_requests_total{outcome="denied", dry_run="false"}[10m]))
            <= 5 * sum(increase(guardrails_requests_total{outcome="denied", dry_run="false"}[1h] offset 30m)) / 6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Far more requests are denied than usual.
          # The names are no labels, so that a change among the largest does not restart the alert.
          description: >-
            {{ $value | printf "%.0f" }} requests were denied in ten minutes.
            {{- range query `sort_desc(topk(3, sum by (rule, namespace) (increase(guardrails_violations_total{mode="deny"}[10m])) > 0))` }}
            {{ .Value | printf "%.0f" }} by {{ .Labels.rule }} in namespace {{ .Labels.namespace }}.{{ end }}
          runbook: docs/runbook.md#guardrailsdenialsurge
      - alert: GuardrailsPlatformControllerDenied
        expr: sum by (account) (increase(guardrails_repeated_platform_denials_total[30m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A platform controller is denied again and again.
          description: The account {{ $labels.account }} keeps retrying a write that a rule denies. An operation may be stuck.
          runbook: docs/runbook.md#guardrailsplatformcontrollerdenied
      - alert: GuardrailsCertificateExpiring
        expr: min(guardrails_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The guardrails' serving certificate is not being renewed.
          description: It has {{ $value | humanizeDuration }} left. API servers cannot call the guardrails after that.
          runbook: docs/runbook.md#guardrailscertificateexpiring
      - alert: GuardrailsConfigurationRejected
        expr: max(guardrails_config_rejected) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The guardrails' configuration is invalid.
          description: The last good configuration stays in force. The replicas' logs name the fault.
          runbook: docs/runbook.md#guardrailsconfigurationrejected
      - alert: GuardrailsObjectIgnored
        expr: max by (kind) (guardrails_policy_objects{state="invalid"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A tenant, exception or own rule is invalid.
          description: An object of kind {{ $labels.kind }} is ignored. Its status names the fault.
          runbook: docs/runbook.md#guardrailsobjectignored
      - alert: GuardrailsExceptionExpiring
        expr: |-
          max by (rule, tenant_namespace, name) (
            label_replace(guardrails_exception_expiry_timestamp_seconds, "tenant_namespace", "$1", "namespace", "(.*)")
          ) - time() > 0 < 7 * 86400
        labels: {severity: info}
        annotations:
          summary: An exception is about to lapse.
          description: The exception from {{ $labels.rule }} for {{ $labels.tenant_namespace }}/{{ $labels.name }} ends in {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#guardrailsexceptionexpiring
      - alert: GuardrailsAuditStale
        expr: |-
          max(guardrails_audit_interval_seconds) > 0
          unless time() - max(guardrails_audit_last_success_timestamp_seconds) < 3 * max(guardrails_audit_interval_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Stored objects are not being audited.
          description: No audit has finished for three intervals. Admission is not affected.
          runbook: docs/runbook.md#guardrailsauditstale
