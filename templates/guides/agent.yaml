# A mini-swe-agent configuration for a hosted run. The server supplies the prompt and the container.
# Give the key in the form, never in this file.
agent:
  step_limit: 100
  cost_limit: 2.0
model:
  model_name: openai/gpt-5-mini
environment:
  timeout: 180
