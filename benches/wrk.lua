-- Ends wrk's output with its exact totals, as JSON. Nothing here runs per request.
function done(summary)
   local errors = summary.errors
   print(string.format('{"requests": %d, "bytes": %d, "errors": %d}',
      summary.requests, summary.bytes,
      errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
