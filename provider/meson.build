provider_sources = files('provider.c')
