# The project's Node is too old for the agent CLIs, so they keep to the base's.
RUN for program in /usr/local/bin/*; do \
      if head -c 40 "$program" | grep -aqE '^#!/usr/bin/env (-S )?node\b'; then \
        sed -i --follow-symlinks -E '1s|^#!/usr/bin/env (-S )?node\b|#!/usr/bin/env -S /usr/bin/node|' "$program"; \
      fi; \
    done
