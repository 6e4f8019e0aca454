apiVersion: v2
name: headroom
description: Forecasts what nodes will really use, and lends, places and repacks by that forecast
version: 0.1.0
# The Makefile stamps the binary and tags the image with this.
appVersion: v0.1.0
# Admission policies, and the node's name in a pod's token.
kubeVersion: ">=1.30.0-0"
