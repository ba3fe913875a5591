# With no base_url, squads uses its usual provider. Any server that speaks OpenAI's dialect will do:
# base_url: http://localhost:11434/v1
# model: llama3.2
#
# Keep keys out of this file, since git shares it. Put OPENAI_API_KEY and OPENAI_BASE_URL in .env.
workspace_dir: workspace
api:
  timeout: 300
  max_retries: 3
  retry_delay: 5
