# For https://api.slack.com/apps: Create New App, From a manifest. Put your own address in `url`.
display_information:
  name: firstbad
  description: Finds the commit that broke the compiler
features:
  bot_user:
    display_name: firstbad
  slash_commands:
    - command: /bisect
      url: https://bisect.example.org/hooks/slack
      description: Find the commit that broke a reproducer
      usage_hint: "NAME [good..bad], a code block, a link to an issue, or help"
      should_escape: true
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      # These four are only for finding a message whose receipt was lost.
      - channels:history
      - groups:history
      - im:history
      - im:write
