# A configuration in hpc-cost-simulator's layout, for the types of prices.toml.
instance_mapping:
  region_name: test-1
  range_minimum: 0
  range_maximum: 9999
  ram_ranges_GB: [2, 8]
  runtime_ranges_minutes: [30, 120]
  instance_prefix_list:
    - c
    - r
    - hpc
    - arm
consumption_model_mapping:
  minimum_cpu_speed: 2
  maximum_minutes_for_spot: 60
  ec2_savings_plan_duration: 3
  ec2_savings_plan_payment_option: 'All Upfront'
  compute_savings_plan_duration: 3
  compute_savings_plan_payment_option: All Upfront
