# frozen_string_literal: true

module Polybolt
  # Tells the errors that waiting may cure. Libraries are known by their names, never loaded.
  module Transient
    ERRNOS = %w[EADDRNOTAVAIL ECONNABORTED ECONNREFUSED ECONNRESET EHOSTDOWN EHOSTUNREACH ENETDOWN ENETRESET
                ENETUNREACH ENOTCONN EPIPE ETIMEDOUT].freeze
    NAMES = (ERRNOS.map { |name| "Errno::#{name}" } + %w[
      Timeout::Error Resolv::ResolvError Excon::Error::Socket GRPC::Unavailable GRPC::DeadlineExceeded
      Mongo::Error::NoServerAvailable ActiveRecord::ConnectionNotEstablished Trilogy::EOFError
      PG::AdminShutdown PG::CannotConnectNow PG::CrashShutdown PG::TooManyConnections PG::UnableToSend
    ]).freeze

    # Net::HTTP, Faraday, http.rb, pg, mysql2, Trilogy, Redis, Sequel, the AWS SDK and most others.
    USUAL_NAME = /(Timeout|TimedOut|Socket|Network(ing)?|(Dis)?[Cc]onnect|Connection(Bad|Closed|Failed|Failure|Lost)?)
                  (Error|Exception)?\z/x

    # These classes also stand for other faults, so the message decides.
    WORDS = {
      "OpenSSL::SSL::SSLError" => /unexpected eof|SYSCALL/,
      "Mysql2::Error" => /not connected|gone away|Lost connection/
    }.freeze

    # An EOFError is a closed connection only if one of these read it.
    SOCKET_READERS = %r{/(net/protocol|openssl/buffering)\.rb:}

    # Gives a component's class its `retry_on`.
    module Listing
      # Names errors that waiting may cure, besides those of connections and timeouts. Subclasses inherit them.
      def retry_on(*errors)
        errors = errors.flatten
        wrong = errors.reject { |kind| kind.is_a?(Class) ? kind <= Exception : kind.is_a?(Module) }
        raise ArgumentError, "retry_on takes exception classes, not #{wrong.first.inspect}" unless wrong.empty?

        @polybolt_retry_on = [*@polybolt_retry_on, *errors]
      end

      # @api private
      def polybolt_retry_on = [*(superclass.polybolt_retry_on if superclass.is_a?(Listing)), *@polybolt_retry_on]
    end

    class << self
      # @param listed [Array<Module>] the bolt's `retry_on`
      def match?(error, listed)
        with_causes(error).any? { |each| listed.any? { |kind| each.is_a?(kind) } || outage?(each) }
      rescue StandardError
        false # An odd exception must not hide the error that is being reported.
      end

      private

      def with_causes(error, seen = {}.compare_by_identity)
        return [] if !error.is_a?(Exception) || seen[error]

        seen[error] = true
        several = error.errors if error.respond_to?(:errors)
        [error, *[error.cause, *(several if several.is_a?(Array))].flat_map { |inner| with_causes(inner, seen) }]
      end

      def outage?(error)
        names = error.class.ancestors.take_while { |kind| kind != Exception }.filter_map(&:name)
        return false if names.include?("Regexp::TimeoutError") # The record's text is to blame.

        names.any? { |name| known?(name, error) } || closed_socket?(error)
      end

      def known?(name, error) = NAMES.include?(name) || USUAL_NAME.match?(name) || WORDS[name]&.match?(error.message)

      def closed_socket?(error) = error.is_a?(EOFError) && error.backtrace&.first&.match?(SOCKET_READERS)
    end
  end
end
