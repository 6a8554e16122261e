# Cursor's installer takes no version, and installs under HOME.
RUN curl -fsSL -o /tmp/cursor.sh https://cursor.com/install \
 && mkdir -p /opt/cursor && HOME=/opt/cursor bash /tmp/cursor.sh \
 && ln -s /opt/cursor/.local/bin/cursor-agent /usr/local/bin/cursor-agent \
 && chmod -R a+rX /opt/cursor && rm /tmp/cursor.sh
