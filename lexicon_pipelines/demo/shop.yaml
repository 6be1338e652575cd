defaults:
  rate_limit: {requests_per_minute: null, concurrent: 4} # the site is on this machine
