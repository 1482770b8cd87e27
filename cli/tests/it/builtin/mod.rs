mod datadog;
