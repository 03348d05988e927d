# What the menu entry runs. A desktop reads no .bashrc, so this keeps what install-desktop was started with.
$exports
if ! [ -f $program ]; then
    problem="Enginesmith has been moved or removed. Run enginesmith install-desktop from where it is now."
    echo "$$problem" >&2
    if command -v zenity > /dev/null; then exec zenity --error --title=Enginesmith --width=480 --text="$$problem"; fi
    exec xmessage -center -title Enginesmith "$$problem"
fi
exec $command "$$@"
