# frozen_string_literal: true

# The worker loop of every Ruby adapter. docs/adding-a-driver.md describes the channel.

require "json"
require File.expand_path(ARGV.fetch(0))

# `close` must answer within two seconds, and no driver bounds its own wait for an engine that hangs.
CLOSE_SECONDS = 1.8
CHANNEL = IO.new(Integer(ENV.fetch("HBENCH_CHANNEL")), "r+:UTF-8")
CHANNEL.sync = true
CHANNEL.close_on_exec = true

def reply(**message)
  line = "#{JSON.generate(message, max_nesting: false)}\n"
  Thread.handle_interrupt(Object => :never) { CHANNEL.write(line) }
end

# Unlike `Timeout`, this does not wait for the work's `ensure`, which may hang in its turn.
def bounded(&)
  work = Thread.new(&)
  work.report_on_exception = false
  work.join(CLOSE_SECONDS) ? work.value : raise("The engine did not answer while the driver was closing.")
ensure
  work.kill
end

def perform(op, session, args)
  case op
  when "connect" then Adapter.connect(session, **args)
  when "close" then bounded { Adapter.close(session) }
  else Adapter::OPERATIONS.fetch(op.to_sym).call(session, **args)
  end
end

def answer(request, session)
  id, op, args = request.values_at("id", "op", "args")
  reply(id:, value: perform(op, session, args.transform_keys(&:to_sym)))
rescue StandardError => e
  reply(id:, error: { message: "#{e.class}: #{e.message.scrub}", code: Adapter.error_code(e) })
end

# Each request has a thread, so that `close` is heard while an operation hangs.
def serve
  session = running = nil
  CHANNEL.each_line do |line|
    request = JSON.parse(line)
    running&.kill
    session = Adapter::Session.new if session.nil? || request["op"] == "connect"
    running = Thread.new(session) { |current| answer(request, current) }
  end
end

reply(id: 0, value: Adapter::OPERATIONS.keys)
server = Thread.new { serve }
begin
  server.join
rescue StandardError => e
  # A driver's threads raise in the main thread when an engine goes away; the pending operation reports that.
  warn e.full_message
  retry if server.alive?
end
exit!(true)
