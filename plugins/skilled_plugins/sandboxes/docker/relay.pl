# Listens on a container's loopback, and carries each connection over standard input and output.
# relay.py describes the frames. It needs only the modules of Debian's perl-base.
use strict;
use Fcntl;
use Socket qw(:DEFAULT inet_pton IPPROTO_TCP TCP_NODELAY);

$0 = "skilled-relay";
$SIG{$_} = "IGNORE" for qw(PIPE HUP INT QUIT TERM);
my ($input, $output, $count, %listeners, %links) = ("", "", 0);

sub never_wait { binmode $_[0]; fcntl $_[0], F_SETFL, O_NONBLOCK }
sub tell_skilled { $output .= pack "a N N/a", @_ }
sub drop { delete $links{$_[0]}; tell_skilled "c", $_[0], "" }

sub listen_at {
    my ($number, $host, $port) = @_;
    my ($family, $pack) = $host =~ /:/ ? (AF_INET6, \&Socket::pack_sockaddr_in6) : (AF_INET, \&pack_sockaddr_in);
    my $socket;
    socket($socket, $family, SOCK_STREAM, 0) && bind($socket, $pack->($port, inet_pton($family, $host)))
        && listen($socket, 512) or return tell_skilled "l", $number, "$!";
    never_wait $socket;
    $listeners{$number} = $socket;
    tell_skilled "l", $number, "";
}

sub obey {
    my ($kind, $number, $data) = @_;
    return tell_skilled "p", $$, "" if $kind eq "p";
    return listen_at $number, split / /, $data if $kind eq "l";
    my $link = $links{$number} or return;
    if ($kind eq "d") { length $data ? ($link->{unsent} = $data) : shutdown $link->{socket}, 1 }
    elsif ($kind eq "a") { $link->{may_read} = 1 }
    else { delete $links{$number} }
}

never_wait $_ for \*STDIN, \*STDOUT;
while (1) {
    my ($readable, $writable) = ("", "");
    vec($readable, fileno $_, 1) = 1 for \*STDIN, values %listeners;
    vec($writable, 1, 1) = 1 if length $output;
    for my $link (values %links) {
        vec($readable, fileno $link->{socket}, 1) = 1 if $link->{may_read};
        vec($writable, fileno $link->{socket}, 1) = 1 if length $link->{unsent};
    }
    next if select($readable, $writable, undef, undef) < 0;
    while (my ($number, $link) = each %links) {
        my $socket = $link->{socket};
        if (vec $writable, fileno $socket, 1) {
            my $sent = syswrite $socket, $link->{unsent};
            defined $sent or $!{EAGAIN} or drop($number), next;
            substr $link->{unsent}, 0, $sent // 0, "";
            tell_skilled "a", $number, "" unless length $link->{unsent};
        }
        if (vec $readable, fileno $socket, 1) {
            my $data;
            if (defined sysread $socket, $data, 262144) { $link->{may_read} = 0; tell_skilled "d", $number, $data }
            elsif (!$!{EAGAIN}) { drop $number }
        }
    }
    while (my ($number, $listener) = each %listeners) {
        vec($readable, fileno $listener, 1) && accept(my $socket, $listener) or next;
        never_wait $socket;
        setsockopt $socket, IPPROTO_TCP, TCP_NODELAY, 1;
        $links{++$count} = {socket => $socket, may_read => 1, unsent => ""};
        tell_skilled "o", $count, $number;
    }
    if (vec $readable, 0, 1) {
        sysread STDIN, $input, 1 << 20, length $input or exit;
        while (length $input >= 9 && length $input >= (my $end = 9 + unpack "x5 N", $input)) {
            obey unpack "a N N/a", substr $input, 0, $end, "";
        }
    }
    substr $output, 0, syswrite(STDOUT, $output) // 0, "" if length $output;
}
