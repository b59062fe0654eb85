# Debian removes a package's old versions, so a pinned one would soon stop the build.
ignored: [DL3008]
