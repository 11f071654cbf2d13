# The nightly job as a Databricks bundle, on serverless compute. See docs/reference/deploying.md.
bundle:
  name: spec-metrics

# The whole project is uploaded, so that the tasks find their settings file.
sync:
  paths: [..]

artifacts:
  wheel:
    type: whl
    # Serverless keeps a wheel by its version, and would go on running the old code.
    dynamic_version: true
    path: ..
    build: python -m pip wheel --no-deps --wheel-dir dist .

variables:
  settings:
    description: The settings file, from the project's root.
    default: conf/nightly.yaml
  catalog:
    description: The Unity Catalog catalog that holds the inputs and the results.
    default: prod
  schema:
    description: The schema of the results. Only the prod target writes to eval_metrics.
    default: eval_metrics_dev
  report:
    description: The page to write, in a volume that exists.
    default: /Volumes/${var.catalog}/${var.schema}/reports/judges.html
  notify_secret:
    description: SCOPE/KEY of a secret with the Apprise URLs that hear of a failed gate, if any.
    default: ""

targets:
  dev:
    mode: development
    default: true
  prod:
    mode: production
    variables:
      schema: eval_metrics
    workspace:
      root_path: /Workspace/Users/${workspace.current_user.userName}/.bundle/spec-metrics/prod

resources:
  jobs:
    spec_metrics:
      name: spec-metrics
      schedule:
        # After midnight in the settings' `timezone`, once the day's verdicts have landed.
        # Summer time skips or repeats an hour, in some zones as late as 04:00.
        quartz_cron_expression: 0 30 4 * * ?
        timezone_id: UTC
      max_concurrent_runs: 1
      queue:
        enabled: true
      parameters:
        # YYYY-MM-DD. Empty means the day before the trigger.
        - name: date
          default: ""

      environments:
        - environment_key: spec_metrics
          spec:
            environment_version: "4"
            dependencies: [../dist/*.whl, apprise]

      tasks:
        - task_key: run
          environment_key: spec_metrics
          max_retries: 2
          min_retry_interval_millis: 600000
          python_wheel_task:
            package_name: spec_metrics
            entry_point: spec-metrics-task
            parameters:
              - run
              - ${workspace.file_path}/${var.settings}
              - --source=${var.catalog}.eval.verdicts
              - --audit=${var.catalog}.eval.human_labels
              - --output=${var.catalog}.${var.schema}
              - --date={{job.parameters.date}}
              - --triggered-at={{job.trigger.time.iso_datetime}}

        - task_key: gate
          depends_on: [{task_key: run}]
          environment_key: spec_metrics
          # A failed gate would fail again. Serverless retries unless told not to.
          max_retries: 0
          disable_auto_optimization: true
          python_wheel_task:
            package_name: spec_metrics
            entry_point: spec-metrics-task
            parameters:
              - gate
              - ${workspace.file_path}/${var.settings}
              - --notify-secret=${var.notify_secret}
              - --output=${var.catalog}.${var.schema}
              - --date={{job.parameters.date}}
              - --triggered-at={{job.trigger.time.iso_datetime}}

        # The report is needed most when the gate has failed.
        - task_key: report
          depends_on: [{task_key: run}, {task_key: gate}]
          run_if: AT_LEAST_ONE_SUCCESS
          environment_key: spec_metrics
          python_wheel_task:
            package_name: spec_metrics
            entry_point: spec-metrics-task
            parameters:
              - report
              - ${workspace.file_path}/${var.settings}
              - --output=${var.catalog}.${var.schema}
              - --html=${var.report}
              - --date={{job.parameters.date}}
              - --triggered-at={{job.trigger.time.iso_datetime}}

        # A job fails only if one of its last tasks does, and the report would hide the gate.
        - task_key: gates_passed
          depends_on: [{task_key: gate}]
          condition_task: {op: EQUAL_TO, left: "1", right: "1"}
