site_name: Rushlight
site_dir: build-docs
use_directory_urls: false  # So that the pages also work as plain files.
strict: true
theme:
  name: readthedocs
  navigation_depth: 3
  highlightjs: false  # It would be fetched from another site.
hooks: [tools/reference.py]
markdown_extensions: [attr_list, toc: {permalink: true}]
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
nav:
  - index.md
  - Starting: [installing.md, tutorial.md, from_pytorch.md, inspecting.md]
  - Topics:
      [compatibility.md, libraries.md, nn.md, checkpoints.md, shipping.md,
       fx.md, sparse.md, array_api.md, cuda.md, distributed.md,
       reliability.md, performance.md, architecture.md]
